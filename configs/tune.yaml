# The effort that rlb tune spends.
trials: 30
seeds: 3  # that score a trial, from 1000 up
finalists: 3  # the best trials, which are run again beside the starting config
final_seeds: 5  # from 2000 up

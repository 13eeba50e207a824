# For the algorithms that play several copies of an environment. The other families were tuned without it.
other:
  algo: {stagger: true}
dm_control:
  algo: {stagger: true}

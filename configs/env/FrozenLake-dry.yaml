# FrozenLake-v1 without the slipping
id: FrozenLake-v1
kwargs: {is_slippery: false}

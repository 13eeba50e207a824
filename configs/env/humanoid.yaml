# MuJoCo's Humanoid, in the version of the PPO comparison
id: Humanoid-v4

# MuJoCo's Ant, in the version of the PPO comparison
id: Ant-v4

# MuJoCo's Swimmer, in the version of the PPO comparison
id: Swimmer-v4

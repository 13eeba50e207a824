# Job arrays on a Slurm cluster. null leaves the choice to the cluster.
partition: null
account: null
qos: null
constraint: null
time: 60  # a job's limit: minutes, or [D-]HH:MM:SS. One that runs out checkpoints and requeues
memory: null  # a job's, such as 8G
cpus: 1  # a job's; it trains that many runs at once
gpus: 0
pack_minutes: 10  # short runs share a job up to about this long; 0 gives each its own
parallel: 256  # the most jobs of an array that run at once
requeues: 100  # how often a job may run out of time

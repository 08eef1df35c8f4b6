name: ablate_attention
problem: tune
seed: 0
recipe: r.yaml
changes: {training.epochs: 2}
space:
- key: network.attention
  log: false
  choices: [true, false]
- key: training.seed
  log: false
  choices: [0]
objective: mse
sampler: grid
trials: 20
at_once: 2
pruner: median
prune_from_epoch: 2
validation_samples: 4

# Ablation: the published Transformer against CNN predictors
# yaml-language-server: $schema=study.schema.json
problem: tune
sampler: grid
recipe: published
changes:                     # a short training; without samples and epochs, the full one
  training.samples: 10000
  training.epochs: 5
  training.test_samples: 2000
  training.frequency_stride: 1   # so that every predictor learns from every frequency
space:
  # latent_cnn swaps the attention for convolutions along frequency; cnn reads the pattern itself.
  - {key: network.predictor, choices: [transformer, latent_cnn, cnn]}
  - {key: training.seed, choices: [0, 1, 2]}

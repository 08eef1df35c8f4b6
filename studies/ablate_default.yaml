# Ablation: the default model's head, latent size, connectivity features and ensemble
# yaml-language-server: $schema=study.schema.json
problem: tune
sampler: grid
recipe: default
changes:                     # a short training
  training: {samples: 12000, epochs: 5, batch: 64, test_samples: 2000}
space:
  - key: network
    choices:
      as shipped: {}
      plain head: {predictor: cnn}
      64 latents: {latent: 64}
      connectivity: {connectivity: true}
      3 members: {members: 3}
  - {key: training.seed, choices: [0, 1]}

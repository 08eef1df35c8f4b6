dataset:
  seed: 0
  stack:
    period_mm: 8.0
    layers:
    - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
    - {sheet_ohms: 100.0}
    - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
    backing: metal
  sheet_ohms: [25.0, 100.0]
  sweep: {start_ghz: 6.0, stop_ghz: 18.0, count: 5}
  accuracy: draft
  patterns:
    code_pixels: 16
    symmetry: half_turn
    families:
    - kind: field
      share: 55.0
      fill: [0.15, 0.85]
      sigma_pixels: [3.0, 8.0]
      min_feature_mm: 0.2
    - kind: field
      share: 25.0
      fill: [0.15, 0.85]
      sigma_pixels: [1.5, 3.0]
      min_feature_mm: 0.2
    - kind: shapes
      share: 18.0
      fill: [0.15, 0.85]
      sigma_pixels: [2.0, 8.0]
    - kind: noise
      share: 2.0
      fill: [0.15, 0.85]
      sigma_pixels: [2.0, 8.0]
network:
  latent: 4
  vae_channels: [4, 4, 4]
  attention: true
  variational: true
  predictor: circuit
  predictor_channels: [4, 4, 4]
  connectivity: true
  hidden: 8
  branches: 8
  token_width: 64
  layers: 4
  heads: 2
  members: 1
  half_turn: false
  guide: {width: 8, layers: 1, latents_a_sample: 2, epochs: 1}
training: {seed: 0, samples: 20, validation_share: 0.02, epochs: 2, batch: 8, learning_rate: 0.003, weight_decay: 0.05, bce_weight: 1.0, kl_weight: 1.0, kl_ramp: 0.25, spectrum_weight: 1.0, spectrum_loss: rms, vae_share: 0.25, frequency_stride: 1, test_samples: 4}

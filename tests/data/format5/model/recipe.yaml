dataset:
  seed: 0
  stack:
    period_mm: 8.0
    layers:
    - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
    - {sheet_ohms: 100.0}
    - {thickness_mm: 3.5, eps_r: 3.0, tan_delta: 0.001}
    backing: metal
  sweep: {start_ghz: 6.0, stop_ghz: 18.0, count: 5}
  accuracy: standard
  patterns:
    code_pixels: 16
    families:
    - kind: field
      share: 1.0
      fill: [0.15, 0.85]
      sigma_pixels: [2.0, 8.0]
  imported: 6898642a518c7ba7eeadea24aaa393a5e7ed36348bd782682446660bdcdb675e
network:
  latent: 4
  vae_channels: [4, 4, 4]
  attention: true
  variational: true
  predictor: circuit
  predictor_channels: [4, 4, 4]
  connectivity: false
  hidden: 8
  branches: 8
  token_width: 64
  layers: 4
  heads: 2
  members: 1
  half_turn: false
training: {seed: 0, samples: 18, validation_share: 0.05, epochs: 12, batch: 32, learning_rate: 0.0003, weight_decay: 0.0, bce_weight: 1.0, kl_weight: 1.0, kl_ramp: 0.25, spectrum_weight: 1.0, spectrum_loss: rms, vae_share: 0.25, frequency_stride: 1, test_samples: 2, start_from: first}

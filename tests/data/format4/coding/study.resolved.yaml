name: coding_sequence
problem: coding
seed: 0
pair: opposite_phase
band_ghz: [6.0, 18.0]
min_feature_mm: 0.2
panel: {supercell: 6, rows: 2, columns: 3}
candidates: 1
search:
  optimiser: ga
  population: 4
  options: {mutations: 1.0}
  evaluations: 4

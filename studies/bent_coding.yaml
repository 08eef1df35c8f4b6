# Arrange a given pair so that its largest lobe is lowest over a range of bends
# yaml-language-server: $schema=study.schema.json
problem: coding
seed: 0

pair: opposite_phase         # or cells: a folder with up to 16 of them
band_ghz: [6, 18]
panel: {supercell: 6, rows: 8, columns: 8}
radii_mm: [flat, 600, 200]   # the worst of them counts

search:
  optimiser: ga
  population: 64
  evaluations: 6400
candidates: 4

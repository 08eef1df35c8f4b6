# Arrange a given pair so that the panel's largest bistatic lobe is lowest
# yaml-language-server: $schema=study.schema.json
problem: coding
seed: 0

pair: opposite_phase         # a design's folder, such as runs/rcs_pair/designs/trial-0290
band_ghz: [6, 18]
panel: {supercell: 6, rows: 8, columns: 8}

search:
  optimiser: ga
  population: 128
  evaluations: 12800
candidates: 8                # the best of them, improved by flipping single supercells
full_wave: {finalists: 2}    # the best of those, solved and ranked as whole finite panels

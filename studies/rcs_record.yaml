# The most reduction over 6-18 GHz in 7 mm: the stack is searched too, from real materials
# yaml-language-server: $schema=study.schema.json
problem: stack
seed: 0

cells: 2                     # a chessboard
alike: true                  # both cells grow from one absorber, and differ by a few pixels
period_mm: 8
band_ghz: [6, 18]
max_thickness_mm: 7
films: [1, 2]                # how many patterned films a stack may have
films_ohms: [25, 50, 100, 250]
materials: [RT/duroid 5880, RO3003, RO4003C, RO3006, Rohacell 31, Rohacell 71]
min_feature_mm: 0.2

search:                      # of stacks, by an equivalent circuit; once for each number of films
  optimiser: ga
  population: 128
  evaluations: 5120

polish:                      # on the solver; later rounds also vary the thicknesses
  starts: 54
  rounds: 4
  flips: 12
  goals:
    - {films: 2}
    - {films: 1}

full_wave: {rounds: 2, designs: 2}
tolerances: {pass_db: 20}

# The best full-wave chessboard on the published stack and its 100 ohm film
# yaml-language-server: $schema=study.schema.json
problem: pair
seed: 0

films_ohms: [100]
polish: {starts: 27, rounds: 3}
full_wave: {rounds: 8, designs: 4}
tolerances: {pass_db: 14}

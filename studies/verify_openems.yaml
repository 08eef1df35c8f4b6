# An inverse design whose result openEMS verifies: the pattern for any simulator of your own
# yaml-language-server: $schema=study.schema.json
problem: inverse
target: {band_ghz: [8, 16], max_db: -12}

# This runs a program. Read a study file before you run it, as you would a script.
verifier:
  name: openEMS
  # Debian's python3-openems serves the system's Python. 10 is mesh steps a millimetre.
  command: [/usr/bin/python3, "{openems}", 10, "{out}"]
  timeout_s: 600             # for one cell
  workers: 2

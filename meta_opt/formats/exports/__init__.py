"""The parts of other programs' exported spectra: tables, headers, labels and ports."""

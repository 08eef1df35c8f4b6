"""`flip_pixels` has moved to `pixel_search`."""

from meta_opt.problems.refinement.pixel_search import flip_pixels

__all__ = ["flip_pixels"]

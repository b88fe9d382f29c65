"""Cut-outs of annotated objects from virtual slides (Kloster et al. 2020)."""

"""Nav2 maps: as walls, and cut from a world."""

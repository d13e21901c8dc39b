"""Many episodes at once in PhysX, on its own (ovphysx) or inside Isaac Sim."""

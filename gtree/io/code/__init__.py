"""Programs and formulas as trees."""

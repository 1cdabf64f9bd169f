"""Whether a reading is faulty, and whether a record is unusual."""

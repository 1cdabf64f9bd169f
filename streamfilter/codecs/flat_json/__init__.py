"""Read and write batches of plain, flat JSON objects without making Python objects of them."""

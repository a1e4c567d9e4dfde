"""How much the readers take. Each limit is far above real use, and keeps a broken file out of memory."""

MB = 1_000_000

FILE_BYTES = 10_000 * MB  # Of a file that is read as a stream, after unpacking.
MEMORY_BYTES = 256 * MB  # Of whatever has to be held whole: JSON, a workbook, a sealed file, a pipe.
SEALED = "a sealed corpus"  # What messages call it.
YAML_BYTES = 50 * MB
PACKING_RATIO = 500  # Unpacked size over packed size, for anything that unpacks to more than FREELY_UNPACKED.
FREELY_UNPACKED = 50 * MB
LAYERS = 6  # Of gzip, age and canary lines around one file.

LINE_CHARACTERS = 20_000_000
CELL_CHARACTERS = 10_000_000
PYTHON_CHARACTERS = 1_000_000  # Of a list that a cell holds as Python writes it, and not as JSON.
NAME_CHARACTERS = 1_000  # Of an id or a category.
COLUMNS = 20_000
SHEET_CELLS = 5_000_000  # In the rectangles from A1 to the last value, over the sheets that are read.
PARQUET_ROWS = 100_000_000
CASES = 1_000_000
REPEATS = 10_000

CASE_IMAGES = 20
CASE_IMAGE_BYTES = 7 * MB  # Of one case's images together, so that as base64 they fit in a cell of an export.
IMAGES_BYTES = 200 * MB  # Of the image files that a corpus names.

NESTING = 100
ALIASED_BYTES = 100 * MB  # Of what a YAML file's aliases stand for.

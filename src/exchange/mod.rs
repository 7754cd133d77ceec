//! Importing and exporting knowledge in the formats of the field.

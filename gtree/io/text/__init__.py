"""Sentences: parsing with spaCy, marked spans, and word vectors."""

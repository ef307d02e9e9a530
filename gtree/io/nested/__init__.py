"""Nested JSON as trees: any record, and PostgreSQL's query plans."""

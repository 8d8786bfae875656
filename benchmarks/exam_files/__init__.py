"""Exam files in HiPhO's shape or as a table. It is the benchmark `exam`, and the HiPhO plug-in builds on it."""

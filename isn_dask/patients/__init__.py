"""Patients by id: joining inputs, and the tables and square matrices that the client holds."""

"""Bars from evidence, audits and drift: pure logic, with no I/O."""

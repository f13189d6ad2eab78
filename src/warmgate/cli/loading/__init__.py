"""The load tester behind `warmgate bench`."""

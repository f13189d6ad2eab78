"""What `warmgate doctor` reads from a gateway, and what it concludes."""

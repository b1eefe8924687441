"""What happens to a reply between its reader and its writer."""

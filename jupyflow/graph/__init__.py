"""What the user built: nodes, their arguments, and what their functions offer and reach."""

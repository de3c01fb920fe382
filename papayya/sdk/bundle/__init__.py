"""An agent's folder, packed for deploying."""

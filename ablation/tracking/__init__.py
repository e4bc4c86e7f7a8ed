"""The MLflow mirror: the only importer of mlflow, handed plain values."""

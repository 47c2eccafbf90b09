"""SHAP values by source column."""

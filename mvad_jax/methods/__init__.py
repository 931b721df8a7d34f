"""The methods as plain functions of arrays. `template` describes the form that all share."""

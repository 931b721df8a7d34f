"""Users' files, frames and images to float32 features, and features back to users' terms."""

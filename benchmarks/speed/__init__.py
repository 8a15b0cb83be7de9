"""fitserve beside other model servers, on the same SavedModels in the same run."""

"""A page that shows what a job sees: live on this computer, or as one offline file. See docs/viewer.md."""

"""What entities come with: text, numbers, dates, categories and ready vectors."""

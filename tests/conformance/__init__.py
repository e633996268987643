"""Cases written once against MindSpore's API, and real MindSpore's answers to them."""

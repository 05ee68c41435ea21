"""Training of policies and adaptation models. Nothing else imports torch."""

"""The one loop that fills the holes of a form: propose, fit, make exact, score and rank."""

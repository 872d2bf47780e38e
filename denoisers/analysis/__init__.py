"""Result tables, fits, figures and forecasts."""

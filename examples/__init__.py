"""KDE backends in other frameworks, which `rollref check` can run."""

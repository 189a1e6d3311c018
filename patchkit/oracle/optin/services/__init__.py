"""Stand-ins that speak a service's protocol, and reject what its documentation rules out."""

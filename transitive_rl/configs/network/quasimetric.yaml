critic: quasimetric

site_motto: Serving pages

"""The static site behind `roboproctor publish`.

It is the viewer's own pages. `publishing` has the whole job, from start to end. `site_content` merges the
runs that `checked_runs` verified, and `site_pages` renders the pages. `site_map` follows their links, while
`static_html` makes each work with no server. `media_sources` names the videos and pictures, and `media` puts
those that fit in the site.
"""

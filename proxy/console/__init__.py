"""The pages at /admin and the API at /admin/api. Both show the same pydantic models.

app                     puts it together
access, gate            who is asking; nothing gets past the gate without a credential
api, pages, sign_in     the routes
visit                   what one viewer may read and change; a release and a reset
schemas                 what comes back

overview, nudge_effect, listings, recording, health, policies, exemption    fill those models
timeline, differences, graph_layout, rendering, filters, templates/         draw them
"""

from django.urls import include, path

from console.lazy_urls import LazyInclude

# The API's libraries take a fifth of the time to the first page, which needs none of them.
urlpatterns = [LazyInclude("api/v1/", "recovery.api.urls", "api"), path("", include("recovery.web.urls"))]

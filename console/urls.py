from django.urls import include, path

urlpatterns = [path("api/v1/", include("recovery.api.urls")), path("", include("recovery.web.urls"))]

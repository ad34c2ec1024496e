from django.urls import include, path

urlpatterns = [path("", include("recovery.web.urls"))]

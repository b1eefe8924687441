"""Logging in to the admin as a browser would."""


def log_in(http, name, password, **headers):
    http.get("/admin/login/")
    form = {"username": name, "password": password, "csrfmiddlewaretoken": http.cookies["csrftoken"]}
    return http.post("/admin/login/?next=/admin/", data=form, headers=headers)


def first_password(gateway):
    return gateway.output().partition("Password: ")[2].split()[0]

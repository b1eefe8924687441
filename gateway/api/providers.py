"""Providers, models and deployments, which are for operators alone."""

from typing import Any

from rest_framework import serializers

from gateway.api.base import Filters, OperatorsOnly, RowSerializer, fields_of, filtered_by
from gateway.api.tenants import ByName
from routing.models import Deployment, Model, Provider
from routing.models.served import refuse_unknown_models


class ProviderSerializer(RowSerializer):
    api_key = serializers.CharField(write_only=True, required=False, allow_blank=True, help_text="Never shown.")

    class Meta:
        model = Provider
        fields = fields_of(Provider, "api_key")

    def assign(self, provider: Provider, values: dict[str, Any]) -> None:
        key, address = values.pop("api_key", None), provider.address
        super().assign(provider, values)
        if key is not None:
            provider.store_key(key)
        elif provider.encrypted_key and provider.address != address:
            raise serializers.ValidationError({"api_key": "The address changes, so give the key again."})


@filtered_by(ByName)
class Providers(OperatorsOnly):
    """An address, the formats that it speaks, and a key."""

    queryset = Provider.objects.all()
    serializer_class = ProviderSerializer


class ServedModelSerializer(RowSerializer):
    class Meta:
        model = Model
        fields = fields_of(Model, "created_at")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        refuse_unknown_models(values)
        return values


@filtered_by(ByName)
class Models(OperatorsOnly):
    """The names that clients ask for."""

    queryset = Model.objects.all()
    serializer_class = ServedModelSerializer


class DeploymentSerializer(RowSerializer):
    class Meta:
        model = Deployment
        fields = fields_of(Deployment, "probed")


class DeploymentFilters(Filters):
    model = serializers.IntegerField(required=False)
    provider = serializers.IntegerField(required=False)


@filtered_by(DeploymentFilters)
class Deployments(OperatorsOnly):
    """One provider's model, serving under a name."""

    queryset = Deployment.objects.all()
    serializer_class = DeploymentSerializer
